"""The published results, installed as a package so that `report --published` finds them."""
