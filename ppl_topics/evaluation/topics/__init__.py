"""What did the fit find?"""
