"""speechread pull."""


def pull() -> None:
    """Download the model "english" now, so that its first use need not."""
    from speechread.pretrained import files

    path = files.pull()
    print(f'"english" is ready: {files.source()}, in {path}.')
