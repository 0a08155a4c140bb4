"""Clips saved again as browsers, phones and recorders save them."""

from tests.support.media import ffmpeg


def _camera(width, height):
    # A little sensor noise keeps the encoder at a camera's bit rate, and no two pictures alike.
    return "-vf", f"fps=30,scale=-2:{height},crop='min(iw,{width})':ih,pad={width}:ih:-1:0,setsar=1,noise=c0s=3:c0f=t"


def _browser(width, height):
    """At the bit rate that our own page asks for."""
    video = "-c:v", "libvpx", "-b:v", "1500k", "-deadline", "realtime", "-cpu-used", -6
    return ".webm", *_camera(width, height), *video, "-c:a", "libopus", "-ar", 48000, "-ac", 1


def _phone(*video):
    sound = "-c:a", "aac", "-ar", 48000, "-ac", 2, "-b:a", "192k"
    return ".mp4", *_camera(1920, 1080), *video, "-g", 30, *sound


FORMATS = {
    "WebM 480p": _browser(640, 480),
    "WebM 720p": _browser(1280, 720),
    "H.264 1080p": _phone("-c:v", "libx264", "-preset", "superfast", "-bf", 1, "-b:v", "12M"),
    "HEVC 1080p": _phone("-c:v", "libx265", "-preset", "ultrafast", "-b:v", "8M", "-x265-params", "log-level=none"),
    "WAV": (".wav", "-vn", "-ar", 44100, "-ac", 2),
    "MP3": (".mp3", "-vn", "-ar", 44100, "-ac", 2, "-b:a", "128k"),
}


def saved_as(format, source, folder):
    suffix, *options = FORMATS[format]
    return ffmpeg("-i", source, *options, folder / f"{source.stem} {format}{suffix}")
