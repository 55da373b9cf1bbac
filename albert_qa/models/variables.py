"""A Keras model's variables, under the names that checkpoints use."""

import keras

from albert_qa.weights.checkpoint import Arrays, checked_array, require_same_names


def named_variables(model: keras.Model) -> dict[str, keras.Variable]:
    """Names start at the model's own layers, whatever scope it was built in."""
    return {
        variable.path[variable.path.index(f"{layer.name}/") :]: variable
        for layer in model.layers
        for variable in layer.weights
    }


def get_arrays(model: keras.Model) -> Arrays:
    return {name: v.numpy() for name, v in named_variables(model).items()}


def assign_arrays(variables: dict[str, keras.Variable], arrays: Arrays) -> None:
    require_same_names(arrays, variables)
    for name, variable in variables.items():
        variable.assign(checked_array(name, arrays[name], tuple(variable.shape)))
