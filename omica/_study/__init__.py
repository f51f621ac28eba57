"""Reading the design of a study, and the tests on sources."""
