"""What every part shares, with no Django: errors, names, words and small formats."""
