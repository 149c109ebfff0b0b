"""The web server that participants' browsers talk to."""
