"""What the methods that follow a gradient share: the ascent loop, and the models it runs on."""
