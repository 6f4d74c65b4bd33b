"""Apache Nutch's arguments and configuration, in nutchpy's terms."""
