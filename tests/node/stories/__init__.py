"""What users do with podmuster, judged by what happens to their pods."""
