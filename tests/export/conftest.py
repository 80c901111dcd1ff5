import pytest
from exporting import SHAPES, library_outputs, save_mixed_model


@pytest.fixture
def exported(command, tmp_path):
    """Exports a model for an ISA, and gives its inputs, also as files, and the library's outputs."""

    def export(isa, *more):
        inputs = save_mixed_model(tmp_path / "model.onnx")
        arguments = tmp_path / "model.onnx", *SHAPES, "--isa", isa, *more, "-o", tmp_path
        assert command("export", *arguments)[0] == 0
        for index, array in enumerate(inputs.values()):
            array.tofile(tmp_path / f"{index}.bin")
        return inputs, library_outputs(tmp_path / "model.onnx", inputs)

    return export
