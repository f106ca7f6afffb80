"""The page: one HTML file with a flame graph and a table, which needs no network.

report.py and comparison.py collect the data, in the form that data.py defines. document.py puts it
into one file with the scripts of this folder. Those draw the page, starting from main.js.
"""
