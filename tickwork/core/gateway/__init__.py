"""All that a node may call. `service.NodeGateway` is the way in."""
