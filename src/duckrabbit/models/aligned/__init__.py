"""GroupNet and IndivNet, as networks and as folders. The package `alignment` fits them."""
