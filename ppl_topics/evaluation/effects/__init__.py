"""Who talks about what, and when?"""
