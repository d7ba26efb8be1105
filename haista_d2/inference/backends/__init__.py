"""One module for each way of running a model. The table in `opening` imports one only when it is needed."""
