"""The Gallery dock, which shows the objects of each class and corrects their classes."""
