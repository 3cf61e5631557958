"""Keeps Python's `platform` module from WMI, which stops a program under Wine 8."""

import sys

sys.modules["_wmi"] = None
