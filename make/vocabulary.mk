.PHONY: vocabulary
vocabulary: $(VENV)/has-dev ## Rewrite docs/vocabulary.md from the list of steps
	@$(BIN)/python -m generator.vocabulary_page
