"""How well does the fit predict new documents?"""
