"""Results for the eye: text, plots and the HTML page. All are made from the result tables, never the scored rows."""
