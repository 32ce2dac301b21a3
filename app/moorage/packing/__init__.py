"""Vector packing: the quick model that proposes where pods go. It knows nothing of Kubernetes."""
