"""What a fitted model is: trees, kinds of test, links, prediction and explanations."""
