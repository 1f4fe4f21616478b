"""Feature sources: tables of ready features, and scans."""
