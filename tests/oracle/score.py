"""Scores all that hotwait says of one run."""

from .evidence import Evidence
from .score_findings import score_findings
from .score_locks import score_locks
from .score_path import score_path
from .score_resources import score_resources
from .score_running import score_table
from .score_samples import score_samples
from .score_summary import score_summary
from .score_threads import score_threads
from .verdict import Score


def score_run(evidence: Evidence) -> Score:
    score = Score()
    for scorer in (score_threads, score_samples, score_table, score_summary, score_locks,
                   score_findings, score_path, score_resources):
        scorer(evidence, score)
    return score
