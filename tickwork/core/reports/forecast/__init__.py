"""What is likely to run in the coming hours and days. Times are in seconds since 1970."""
