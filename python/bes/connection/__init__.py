"""Settings, logins and HTTPS."""
