"""kube-scheduler's extender verbs and their modes, without HTTP."""
