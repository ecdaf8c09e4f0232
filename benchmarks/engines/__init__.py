"""Each workload, written as a user of each library would write it."""
