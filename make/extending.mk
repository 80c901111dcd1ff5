.PHONY: test-extending
test-extending: build ## Follow docs/extending.md in a copy of the checkout
	$(BIN)/pytest -q tests/build/follow_extending.py
