"""Transcripts, OCR and short answers, judged against a reference."""
