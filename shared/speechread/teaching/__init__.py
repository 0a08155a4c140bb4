"""Teaching a personal model: a lesson's phrases, its recorded takes, and training from them."""
