"""The derivatives of the losses, for boosted trees and additive models alike."""
