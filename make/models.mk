.PHONY: operators test-models

operators: build ## Rewrite the table of operators in docs/models.md
	@$(BIN)/python -m ukern.harness.operators.networks.table docs/models.md

test-models: build $(VENV)/has-models ## Test on pretrained networks, which it downloads, on exported ones and on onnx's node tests
	ORT_DISABLE_TELEMETRY=1 $(BIN)/pytest -q tests/models $(ARGS)

# timm goes in without torchvision, which it needs only for loading data.
$(VENV)/has-models: pyproject.toml | $(VENV)/bin/python
	$(INSTALL) ".[models]"
	$(BIN)/pip install --quiet --no-deps timm
	@touch $@
