.PHONY: compare
compare: build ## Race the commit BASE against the working tree; ARGS is a filter, or options
	@$(BIN)/python -m ukern.harness.race '$(BASE)' $(ARGS)
