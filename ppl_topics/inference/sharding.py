"""Adds up the statistics of documents that are spread over several devices."""


def total[T](statistics: T) -> T:
    return statistics
