"""Noul, Choice and Score, their answers and their named parts."""
