"""One module for each part of the page. They word what analysis and the plan decided, and decide nothing."""
