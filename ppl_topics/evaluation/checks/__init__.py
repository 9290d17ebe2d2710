"""Could the model have made this corpus?"""
