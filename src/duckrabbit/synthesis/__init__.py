"""Making stimuli. Start reading at `engine/loop.py`: plan, propose, verify, keep."""
