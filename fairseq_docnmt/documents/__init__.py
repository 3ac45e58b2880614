"""Whole files and running text: take the words out, protect what must stay, and put translations back."""
