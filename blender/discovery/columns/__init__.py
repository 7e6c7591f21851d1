"""What each table's columns are: ids, labels, predictions, or none of these."""
