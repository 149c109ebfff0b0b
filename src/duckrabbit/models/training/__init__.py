"""Train models on the user's own images, and rebuild the bundled digit models.

`api_classifier`, `api_prior` and `api_surrogate` hold the public functions. `fit` holds the
training loops that they call, and `bundled` holds the recipes of the weights that ship with the
package.
"""
