from morrow.cli import run_process

run_process()
