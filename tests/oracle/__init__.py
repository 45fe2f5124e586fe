"""Generates programs that log their own truth, and scores hotwait's claims about them.

docs/accuracy.md describes the method. A seed goes through these modules:

    generate -> plan -> emit -> toolchain      a program, which is linked with runtime.c
    trial -> outputs                           what hotwait says of one run
    log -> timeline -> truth, holds            what that run really did
    score_* -> verdict                         each claim as right, declined or wrong
    calls                                      for some seeds, also a server with slow requests
"""
