"""FLAN-T5 in this process, on CTranslate2."""
