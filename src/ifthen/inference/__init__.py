"""Exact inference on a product of factors: elimination orders, junction trees and their loops."""
