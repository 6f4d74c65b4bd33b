"""Reading seed lists as Nutch and people write them."""
