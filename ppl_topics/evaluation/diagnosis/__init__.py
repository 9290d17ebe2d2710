"""Can this fit be trusted?"""
