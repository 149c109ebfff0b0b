"""What the server and the page send each other, and how answers become table rows."""
