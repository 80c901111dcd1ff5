.PHONY: test-faults
test-faults: build ## Seed small faults into the C and the graph patterns, and see that the tests catch each
	$(BIN)/pytest -q -n auto tests/faults/seeding.py $(ARGS)
