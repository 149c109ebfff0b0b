"""A record of a user's network, to show that a library call leaves it as it was."""


def module_state(module):
    """Return the weights, flags, names and hooks of a module and of all its layers."""
    tensors = {
        name: (id(each), each.dtype, each.device, each.requires_grad, each.grad, each.tolist())
        for name, each in [*module.named_parameters(), *module.named_buffers()]
    }
    layers = {
        name: (
            layer.training,
            getattr(layer, "name", None),
            sorted(vars(layer)),
            len(layer._forward_hooks) + len(layer._forward_pre_hooks),
        )
        for name, layer in module.named_modules()
    }
    return tensors, layers
