from tests.sample.jobs import Note


class Moved(Note):
    job_name = "Legacy::NoteJob"
