"""`ukern bench` and `ukern compare`: timing, peers, and what is made of the results."""
