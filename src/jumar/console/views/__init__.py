"""One module for each kind of page. A view gathers facts; its template lays them out."""
