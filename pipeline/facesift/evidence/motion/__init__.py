"""How a face changes from one frame to the next. A forgery is drawn anew in each, and flickers."""
