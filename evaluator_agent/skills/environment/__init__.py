"""What a skill needs in order to run: finding it, checking it, installing it, and telling when a trial lacked it."""
