perfctl_require(CMOCKA cmocka)
perfctl_subfolders()
