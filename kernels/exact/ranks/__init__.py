"""The search on ranks, which keeps no sorted lists and so suits a forest."""
